"""From the loop IR to native code, through llvmlite."""
