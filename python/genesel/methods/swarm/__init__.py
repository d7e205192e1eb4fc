"""Particle swarm selection, scored by extreme learning machines."""
