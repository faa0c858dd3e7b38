"""Where and how a model computes: devices, kernels, offloading and CUDA graphs."""
