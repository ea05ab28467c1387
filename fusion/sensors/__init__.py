"""What a client can state about the sensors, and the spectral responses of known ones."""
