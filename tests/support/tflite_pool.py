"""A TFLite file with one operator: the maximum of each 2×2 square of an image whose channels are last."""

import flatbuffers
import numpy as np
import tflite


def model(shape):
    builder = flatbuffers.Builder()

    def table(kind, **fields):
        getattr(tflite, f"{kind}Start")(builder)
        for name, value in fields.items():
            getattr(tflite, f"{kind}Add{name}")(builder, value)
        return getattr(tflite, f"{kind}End")(builder)

    def tables(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def numbers(*values):
        return builder.CreateNumpyVector(np.array(values, np.int32))

    halved = [shape[0], shape[1] // 2, shape[2] // 2, shape[3]]
    tensors = [
        table("Tensor", Shape=numbers(*sizes), Name=builder.CreateString(name))
        for name, sizes in (("x", shape), ("y", halved))
    ]
    window = table("Pool2DOptions", Padding=tflite.Padding.VALID, StrideW=2, StrideH=2, FilterWidth=2, FilterHeight=2)
    ends = {"Inputs": numbers(0), "Outputs": numbers(1)}
    pool = table("Operator", BuiltinOptionsType=tflite.BuiltinOptions.Pool2DOptions, BuiltinOptions=window, **ends)
    code = tflite.BuiltinOperator.MAX_POOL_2D
    root = table(
        "Model",
        Version=3,
        OperatorCodes=tables(table("OperatorCode", DeprecatedBuiltinCode=code, BuiltinCode=code)),
        Subgraphs=tables(table("SubGraph", Tensors=tables(*tensors), Operators=tables(pool), **ends)),
        Buffers=tables(table("Buffer")),
    )
    builder.Finish(root, b"TFL3")
    return bytes(builder.Output())
