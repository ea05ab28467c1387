"""ENVI images: a text header, and the data file that it describes."""
