"""The obligations that Z3 discharges, for all sizes and numeric attributes."""
