"""A frozen scaler as an ONNX model, alone or in front of another."""

import json
from collections import defaultdict
from collections.abc import Hashable

import numpy as np
from onnx import (
    ModelProto,
    OperatorSetIdProto,
    TensorProto,
    TypeProto,
    compose,
    helper,
    version_converter,
)

from stream_scale.errors import ConfigError
from stream_scale.export import formulas
from stream_scale.export.model_inputs import ModelInput, exported_inputs
from stream_scale.export.onnx_graph import Graph
from stream_scale.export.terms import Term
from stream_scale.scalers import FrozenScaler

INPUT, OUTPUT = "X", "scaled"
OPSET = 13  # The oldest with all our operators on doubles, so that old runtimes load the file.
FLOATS = (TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.FLOAT16)


def scaler_model(frozen: FrozenScaler, opset: int = OPSET) -> ModelProto:
    features = exported_inputs(frozen)
    if frozen.selection.by:
        raise ConfigError(
            "ONNX takes one matrix of numbers, which has no place for a group's key; "
            "export a scaler with groups as SQL, or serve it with vector()"
        )
    graph = scaling_graph(features, opset)
    graph.nodes[-1].output[0] = OUTPUT
    given, scaled = (
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", len(features)])
        for name in (INPUT, OUTPUT)
    )
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "stream_scale", [given], [scaled], graph.constants),
        opset_imports=[helper.make_opsetid("", opset)],
        producer_name="stream_scale",
    )
    order = json.dumps([feature.name for feature in features])
    helper.set_model_props(model, {"stream_scale.order": order, "stream_scale.snapshot": frozen.id})
    return model


def scaling_graph(features: list[ModelInput], opset: int) -> Graph:
    """Columns that share a formula are scaled together. The last node gives the output."""
    blocks: dict[Hashable, list[int]] = defaultdict(list)
    for place, feature in enumerate(features):
        shape = feature.rule if feature.rule.norm else formulas.shape(feature.overall.state)
        blocks[shape].append(place)
    if len(blocks) == 1:
        graph = Graph(opset, axis=1)
        graph.render(block_formula(INPUT, features))
        return graph
    # Transposed, a block is a run of memory, and picking or joining blocks is a plain copy.
    graph = Graph(opset, axis=0)
    columns, parts = graph.add("Transpose", INPUT), []
    for places in blocks.values():
        block = graph.add("Gather", columns, graph.constant(np.array(places, np.int64)))
        parts.append(graph.render(block_formula(block, [features[place] for place in places])))
    back = np.argsort(np.concatenate(list(blocks.values()))).astype(np.int64)
    joined = graph.add("Concat", *parts, axis=0)
    graph.add("Transpose", graph.add("Gather", joined, graph.constant(back)))
    return graph


def block_formula(tensor: str, features: list[ModelInput]) -> Term:
    x = formulas.filled(Term("input", value=tensor), [feature.overall.fill for feature in features])
    if norm := features[0].rule.norm:
        return formulas.normalized([x], norm)[0]
    return formulas.mapped(x, [feature.overall.state for feature in features])


def joined_model(frozen: FrozenScaler, model: ModelProto) -> ModelProto:
    if not isinstance(model, ModelProto):
        raise ConfigError("the model must be an onnx.ModelProto: read a file with onnx.load()")
    opset = max((used.version for used in model.opset_import if is_standard(used)), default=0)
    if 0 < opset < OPSET:
        model = version_converter.convert_version(model, OPSET)
    front = scaler_model(frozen, max(opset, OPSET))
    # The prefix frees our names. The outputs keep theirs, since callers ask for them by name.
    joined = compose.add_prefix(model, "model/", rename_outputs=False, rename_functions=False)
    graph = joined.graph
    weights = {weight.name for weight in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    width = front.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
    if tensor is None or not takes_rows(tensor, width):
        raise ConfigError(
            f"the model must have one input, of floats with the shape [rows, {width}], "
            f"but has {', '.join(map(helper.printable_value_info, inputs)).replace('%model/', '')}"
        )
    if INPUT in (output.name for output in graph.output):
        raise ConfigError(f"the model has an output called {INPUT!r}, as the scaler's input is")
    front.graph.node[-1].output[0] = "scaler/output"
    cast = helper.make_node("Cast", ["scaler/output"], [inputs[0].name], to=tensor.elem_type)
    nodes = [*front.graph.node, cast, *graph.node]
    graph.input.remove(inputs[0])
    graph.input.insert(0, front.graph.input[0])
    graph.initializer.extend(front.graph.initializer)
    graph.ClearField("node")
    graph.node.extend(nodes)
    others = [used for used in model.opset_import if not is_standard(used)]
    joined.ClearField("opset_import")
    joined.opset_import.extend([*front.opset_import, *others])
    joined.ir_version = max(joined.ir_version, front.ir_version)
    notes = {note.key: note.value for note in (*model.metadata_props, *front.metadata_props)}
    helper.set_model_props(joined, notes)
    return joined


def is_standard(opset: OperatorSetIdProto) -> bool:
    return opset.domain in ("", "ai.onnx")


def takes_rows(tensor: TypeProto.Tensor, width: int) -> bool:
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]  # 0 where it is free.
    fits = not tensor.HasField("shape") or (len(sizes) == 2 and sizes[1] in (0, width))
    return tensor.elem_type in FLOATS and fits
