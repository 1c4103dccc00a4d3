"""The simulator fitted to a log: a Kalman filter, its linearisation and least squares."""
