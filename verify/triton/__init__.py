"""The front end for Triton: a launcher and its kernels, proved together and without a GPU."""
