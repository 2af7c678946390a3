"""Running a launcher, as it is, on stand-ins for tensors whose sizes and strides are symbols."""
