"""The jobs that the command line offers, on a cohort."""
