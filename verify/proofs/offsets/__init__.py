"""The obligations of buffers that are addressed by offsets, and how their goals are decided."""
