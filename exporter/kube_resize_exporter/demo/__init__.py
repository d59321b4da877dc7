"""A small cluster played from recordings of real kubelets."""
