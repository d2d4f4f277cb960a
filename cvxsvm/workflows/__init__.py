"""The jobs that the command line, the estimators and the notebooks all call."""
