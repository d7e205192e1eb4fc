"""Rerun the tables of both papers. Results are cached, so a stopped run resumes."""

import argparse

import reproduce_epsvm
import reproduce_swarm

if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    reproduce_epsvm.main([])
    reproduce_swarm.main([])
