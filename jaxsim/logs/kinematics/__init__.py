"""The check of a log's sensors against each other, which needs no aerodynamics."""
