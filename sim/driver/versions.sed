# Turns cudaTypedefs.h into {"name", version} rows.
s/.*PFN_\(cu[A-Za-z0-9]*\)_v\([0-9]*\)).*/{"\1", \2},/p
