"""Ready-made models: functions of the data that return a plain PyMC model."""
