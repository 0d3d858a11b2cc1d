"""Serves runtimes.py from a runtime's own environment.

Arrays travel as bytes, type and shape, because numpy 1 cannot read the pickles of numpy 2.
"""

import os
import pickle
import sys

import numpy as np


class TensorRT:
    """Builds an engine, which needs no GPU. Running it would."""

    def __init__(self):
        __import__("tensorrt_rtx_libs")
        self.trt = trt = __import__("tensorrt_rtx_bindings")
        self.errors = errors = []

        class Logger(trt.ILogger):
            def log(self, severity, text):
                if severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR):
                    errors.append(text)

        self.logger = Logger()
        self.builder = trt.Builder(self.logger)

    def configure(self, network, feeds):
        profile = self.builder.create_optimization_profile()
        for index in range(network.num_inputs):
            tensor = network.get_input(index)
            fed = feeds[tensor.name]
            if tensor.is_shape_tensor:
                values = fed.flatten().tolist()
                profile.set_shape_input(tensor.name, values, values, values)
            elif any(dim < 0 for dim in tensor.shape):
                profile.set_shape(tensor.name, fed.shape, fed.shape, fed.shape)
        config = self.builder.create_builder_config()
        config.add_optimization_profile(profile)
        config.builder_optimization_level = 0
        return config

    def run(self, model, feeds, outputs):
        self.errors.clear()
        network = self.builder.create_network(0)
        parser = self.trt.OnnxParser(network, self.logger)
        if not parser.parse(model) or not self.builder.build_serialized_network(
            network, self.configure(network, feeds)
        ):
            raise RuntimeError(" ".join(self.errors))


class OpenCV:
    def __init__(self):
        self.cv2 = __import__("cv2")
        self.cv2.setNumThreads(1)

    def run(self, model, feeds, outputs):
        net = self.cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
        for name, array in feeds.items():
            # Unless told, the binding reads the last of three dims as channels.
            blob = self.cv2.Mat(array, wrap_channels=False) if array.ndim == 3 else array
            net.setInput(blob, name)
        return [np.zeros(0) if blob is None else blob for blob in net.forward(outputs)]


class OnnxRuntime:
    def __init__(self):
        self.ort = __import__("onnxruntime")
        self.options = self.ort.SessionOptions()
        self.options.intra_op_num_threads = 1

    def run(self, model, feeds, outputs):
        session = self.ort.InferenceSession(model, self.options, ["CPUExecutionProvider"])
        return session.run(outputs, feeds)


def serve(kind):
    # The runtimes print, so the answers get a descriptor of their own.
    channel = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    runtime = {"tensorrt": TensorRT, "opencv": OpenCV, "onnxruntime": OnnxRuntime}[kind]()
    pickle.dump("ready", channel)
    while sys.stdin.buffer.peek():
        model, arrays, outputs = pickle.load(sys.stdin.buffer)
        feeds = {k: np.frombuffer(b, t).reshape(s).copy() for k, (b, t, s) in arrays.items()}
        try:
            results = runtime.run(model, feeds, outputs)
            answer = results and [(a.tobytes(), a.dtype.str, a.shape) for a in results]
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, channel)


if __name__ == "__main__":
    serve(sys.argv[1])
