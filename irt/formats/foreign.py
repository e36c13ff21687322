"""Files that are no input for irt, and what to do with them."""

from __future__ import annotations

import re

from irt.errors import InputError
from irt.ir.mapped import Bytes

_WEIGHTS = "pass it with --weights or --inputs, beside a model"
_PYTORCH = "a PyTorch file that holds no exported program; save the model with torch.export.save, as a .pt2"

_NPZ, _SAFETENSORS = rb"PK\x03\x04.{26}[^\0]*?\.npy", rb'.{4}\0{4}\{ *"'
_BLOBS = rb".{4}\x02\0\0\0.{56}\xef\xbe\xad\xde"
_TORCH_ARCHIVE = rb"PK\x03\x04.{26}[^\0]*?(?:\.pkl|/\.?data/|archive_format|/version|/models/)"
_NPY, _GGUF, _HDF5 = rb"\x93NUMPY", rb"GGUF", rb"\x89HDF"

_SIGNATURES = {
    rb"\s*\Z": "empty",
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|(?:[\t-~]\0){4}|(?:\0[\t-~]){4}": "UTF-16 or UTF-32 text; save it as UTF-8",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
    _BLOBS: "the weight file of a Core ML model; name the model",
    _NPZ: f"an .npz of arrays; {_WEIGHTS}",
    rb"PK\x03\x04.{26}module\.fb|.{4,8}IREE.{0,8}\0": "a compiled IREE module; give the MLIR that it was made from",
    rb"PK\x03\x04|\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d|.{257}ustar *\0": "an archive; unpack it first",
    rb"\x80[\x02-\x05]": f"a pickle, perhaps {_PYTORCH}",
    _NPY: f"a NumPy array; put it in an .npz and {_WEIGHTS}",
    _SAFETENSORS: f"a .safetensors file of arrays; {_WEIGHTS}",
    rb".{4}TFL3": "a TFLite model; export the model that it was made from to StableHLO",
    _GGUF: "a GGUF file, which has weights but no graph; export the model to StableHLO",
    _HDF5: "a Keras HDF5 model; export it to StableHLO with jax.export, or convert it with coremltools",
    rb"\x08.\x12.(?:.{0,4}\x0a.{1,2}\x0a|\x52)": "a Core ML .mlmodel; give it that suffix, or name its .mlpackage",
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]": "an ONNX model; convert it to MLIR with `iree-import-onnx`, "
    "then to linalg with `iree-compile --compile-to=input`",
    rb"\s*HloModule\b": "XLA's HLO text; export StableHLO instead, with `jax.export`",
    rb"\s*<(?i:!doctype|html)": "a web page; download the raw file",
    rb'\s*\{\s*"': "JSON; if it is part of an .mlpackage, name that folder",
    rb"[^\0]*\0": "a binary file of a kind that irt does not know",
}


def holds_weights(data: Bytes) -> bool:
    signatures = _NPZ, _NPY, _SAFETENSORS, _BLOBS, _TORCH_ARCHIVE, _GGUF, _HDF5
    return any(re.match(signature, data[:1024], re.DOTALL) for signature in signatures)


def is_torch_archive(data: Bytes) -> bool:
    return bool(re.match(_TORCH_ARCHIVE, data[:1024], re.DOTALL)) and not is_npz(data)


def is_npz(data: Bytes) -> bool:
    return bool(re.match(_NPZ, data[:1024], re.DOTALL))


def is_file_browser_litter(name: str) -> bool:
    """Whether the Finder or the Explorer made a file of this name, unasked."""
    return name in (".DS_Store", "Thumbs.db") or name.startswith("._")


def refuse_foreign(data: Bytes, name: str) -> None:
    """Raise an error that says what `data` is, unless it may be MLIR or MIL text."""
    head = data[:1024]
    if head.isspace() and len(data) > len(head):
        return
    if head and head.isascii() and b"\0" not in head and re.match(rb"\s*(?://|module|func|program|#|!)", head):
        return  # The usual case need not compile the table.
    for signature, what in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"this file is {what}", name)
