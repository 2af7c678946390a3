"""Everything that can run a call or infer its types. A new kind of kernel is one `Subject`."""
