"""Reading and writing rasters. Only this package and `products` import rasterio."""

import rasterio

GDAL_VERSION: str = rasterio.__gdal_version__
