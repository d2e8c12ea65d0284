"""Random ONNX graphs, with what they must give as NumPy works it out from the operators' specifications."""
