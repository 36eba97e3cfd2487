"""What `import filable` gives. It runs the same sweeps as the command line, on the same store."""

import os

_had_plugin_path = "HDF5_PLUGIN_PATH" in os.environ

import netCDF4  # noqa: E402

# Importing netCDF4 sets this variable, which would misdirect h5py. Its own libraries read it once, at their first file.
if not _had_plugin_path:
    netCDF4.Dataset("in memory", "w", diskless=True).close()
    os.environ.pop("HDF5_PLUGIN_PATH", None)
