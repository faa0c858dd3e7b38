"""What ROME and MEMIT share: keys, their covariance, and the optimisation of values."""
