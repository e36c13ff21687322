"""Every real graph passes through cleanup."""

import irt
from irt import formats


def test_cleanup_keeps_the_interface_and_reads_back(corpus):
    paths = sorted(path for folder in ("mil", "stablehlo", "linalg") for path in (corpus / folder).glob("*.m*"))
    assert paths
    for path in paths:
        before = irt.load(path)
        after = irt.loads(formats.dumps(irt.optimize(before, "cleanup"), "mlir"))
        old, new = (
            (each.dialect, each.main.input_names, each.main.output_names, [x.type for x in each.main.inputs])
            for each in (before, after)
        )
        assert old == new, path.name
