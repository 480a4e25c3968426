from pdesmith.data.formats.netcdf import read as read
