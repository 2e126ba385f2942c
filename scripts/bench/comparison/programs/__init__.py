"""The benchmark of named programs, which ../../programs.py runs."""
