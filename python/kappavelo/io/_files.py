"""What the readers share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from ..errors import InputError
from ..types import Array, Matrix

GENE_ID, GENE_NAME = "gene_id", "gene_name"


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever a library raises about a file into an error that names it."""
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(str(path)) else InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory, or it is damaged.") from None
    except Exception as error:  # each library has classes of its own
        cause = " ".join(str(error).split())
        raise InputError(
            f"{path} cannot be read; it may be truncated, damaged or of another format ({cause})."
        ) from None


def counts_table(
    layers: dict[str, Matrix],
    cells: Array | pd.Index[str],
    genes: pd.DataFrame,
    obs: pd.DataFrame | Mapping[str, Array] | None = None,
) -> AnnData:
    """Genes are named by symbol where there is one. Repeated symbols are all kept, and numbered."""
    names = genes.get(GENE_NAME, genes.get(GENE_ID))
    names = names.where(names != "", genes.get(GENE_ID, "unnamed"))
    var = genes.set_index(make_index_unique(pd.Index(names.to_numpy(), dtype=object)))
    return AnnData(obs=pd.DataFrame(obs, pd.Index(cells)), var=var, layers=layers, shape=(len(cells), len(genes)))
