"""Models as files: the weight JSON, pyrenn's CSV, ONNX and C."""
