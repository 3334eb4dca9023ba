"""The same small counts, written as each tool writes them."""

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse


def barcodes(n, seed):
    return ["".join(letters) for letters in np.random.default_rng(seed).choice(list("ACGT"), (n, 16))]


BARCODES = barcodes(40, 0)
IDS = [f"ENSG{number:011}" for number in range(12)]
SYMBOLS = ["Twin", "Twin", "NA", "Gène", *(f"Gene_{letter}" for letter in "ABCDEFGH")]
SPLICED, UNSPLICED, AMBIGUOUS = COUNTS = np.random.default_rng(0).poisson(1.5, (3, 40, 12))
KINDS = ("spliced", "unspliced", "ambiguous")


def made(folder, **lists):
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in lists.items():
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
    return folder


def _solo_folder(top):
    features = [f"{gene}\t{symbol}\tGene Expression" for gene, symbol in zip(IDS, SYMBOLS, strict=True)]
    return made(top / "Solo.out/Velocyto/filtered", **{"barcodes.tsv": BARCODES, "features.tsv": features})


def starsolo(top):
    folder = _solo_folder(top)
    for kind, counts in zip(KINDS, COUNTS, strict=True):
        io.mmwrite(folder / f"{kind}.mtx", sparse.coo_matrix(counts.T))
    return folder


def old_starsolo(top):
    lines = [
        " ".join(map(str, [gene + 1, cell + 1, *COUNTS[:, cell, gene]]))
        for cell, gene in np.argwhere(COUNTS.any(axis=0))
    ]
    header = ["%%MatrixMarket matrix coordinate integer general", "%", f"12 40 {len(lines)}"]
    return made(_solo_folder(top), **{"matrix.mtx": header + lines})


def kb_nac(top):
    lists = {"cells_x_genes.barcodes.txt": BARCODES, "cells_x_genes.genes.txt": IDS}
    folder = made(top / "counts_unfiltered", **lists)
    for kind, counts in zip(("mature", "nascent", "ambiguous"), COUNTS, strict=True):
        io.mmwrite(folder / f"cells_x_genes.{kind}.mtx", sparse.coo_matrix(counts))
    return folder


def alevin_fry(top):
    columns = [gene + suffix for suffix in ("", "-U", "-A") for gene in IDS]
    folder = made(top / "af_quant/alevin", **{"quants_mat_rows.txt": BARCODES, "quants_mat_cols.txt": columns})
    io.mmwrite(folder / "quants_mat.mtx", sparse.coo_matrix(np.hstack(COUNTS).astype(float)))
    return folder


def loom(top, sample="run", cells=BARCODES, counts=COUNTS, genes=slice(None)):
    with h5py.File(path := made(top) / f"{sample}.loom", "w") as file:
        file["matrix"] = counts.sum(axis=0).T[genes]
        for kind, layer in zip(KINDS, counts, strict=True):
            file[f"layers/{kind}"] = layer.T[genes].astype(np.uint16)
        file["col_attrs/CellID"] = [f"{sample}:{barcode}x" for barcode in cells]
        file["row_attrs/Gene"], file["row_attrs/Accession"] = SYMBOLS[genes], IDS[genes]
    return path


def h5ad(top):
    layers = {"mature": sparse.csc_matrix(SPLICED), "nascent": UNSPLICED, "ambiguous": sparse.csr_matrix(AMBIGUOUS)}
    anndata.AnnData(obs=pd.DataFrame(index=BARCODES), var=pd.DataFrame(index=IDS), layers=layers).write_h5ad(
        path := top / "adata.h5ad"
    )
    return path


WRITERS = [starsolo, old_starsolo, kb_nac, alevin_fry, loom, h5ad]
