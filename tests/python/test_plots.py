from io import BytesIO
from itertools import combinations

import kappavelo as kv
import numpy as np
import pytest
from kappavelo.core.embedding.streamlines import Field
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.quiver import Quiver
from matplotlib.text import Text

ODD = ["<b>&", r"$\broken{$", "_hidden"]
WITH_ARROWS = [kv.pl.arrows, kv.pl.grid, kv.pl.stream]
ON_EMBEDDING = [*WITH_ARROWS, kv.pl.confidence]


def texts(ax):
    ax.figure.savefig(BytesIO(), format="png", dpi=50)
    return [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.fixture
def oddly_named(result):
    result.obs["clusters"] = result.obs["clusters"].cat.rename_categories(
        dict(zip(["stage 1", "stage 2", "stage 3A"], ODD, strict=True))
    )
    result.var_names = [rf"$\{name}$" for name in result.var_names]
    kv.tl.veloviz(result)
    return result


@pytest.mark.parametrize(
    "plot",
    [
        kv.pl.arrows,
        kv.pl.grid,
        kv.pl.stream,
        kv.pl.graph,
        kv.pl.heatmap,
        kv.pl.cluster_flow,
        kv.pl.unspliced_share,
        kv.pl.confidence_by_cluster,
    ],
)
def test_cluster_names_stay_text_on_the_axes_given(oddly_named, plot):
    ax = pyplot.subplots()[1]
    assert plot(oddly_named, ax=ax) is ax
    assert set(ODD) <= set(texts(ax))


@pytest.mark.parametrize("plot", [kv.pl.phase, kv.pl.gene, kv.pl.kappa])
def test_gene_names_stay_text(oddly_named, plot):
    gene = oddly_named.var_names[5]
    assert gene in texts(np.ravel(plot(oddly_named, gene))[0])


def test_rates_name_fast_and_slow_genes(oddly_named):
    assert len(set(texts(kv.pl.rates(oddly_named, n_labels=3))) & set(oddly_named.var_names)) == 6


def test_a_published_portrait_has_both_phases_and_the_kappa_plot_the_fitted_slope(tree):
    vel = kv.kappa_velo(tree, preset="paper")
    gene = vel.var["likelihood"].idxmax()
    assert {"induction", "repression"} <= set(texts(kv.pl.phase(vel, gene)))
    assert kv.pl.kappa(vel, gene).lines[0].get_slope() == pytest.approx(vel.var["kappa"][gene], rel=0.02)


def test_a_portrait_follows_each_lineage_from_its_start_to_its_end(result):
    time, branch = result.obs["true_time"], result.obs["branch"]
    for gene in result.var["lag_q_value"].nsmallest(5).index:
        cells = np.column_stack([result[:, gene].layers[name] for name in ("Ms", "Mu")])
        start, *ends = (
            cells[mask].mean(axis=0) for mask in (time < 2, (time > 18) & (branch == 0), (time > 18) & (branch == 1))
        )
        paths = [line.get_xydata() for line in kv.pl.phase(result, gene).lines]
        assert len(paths) == 2
        for place, step in ((start, 0), *((end, -1) for end in ends)):
            assert min(np.abs((path[step] - place) / np.ptp(cells, axis=0)).max() for path in paths) < 0.15


def test_a_resting_tissue_has_no_paths_and_no_rates_to_draw(resting):
    assert not kv.pl.phase(resting, resting.var_names[0]).lines
    assert any("determine no rates" in text for text in texts(kv.pl.rates(resting)))
    with pytest.raises(kv.InputError, match="has no rates"):
        kv.pl.kappa(resting, resting.var_names[0])


@pytest.mark.parametrize(
    "plot", [*ON_EMBEDDING, kv.pl.heatmap, kv.pl.confidence_by_cluster, kv.pl.fates, kv.pl.cluster_flow]
)
def test_plots_say_when_the_evidence_is_too_weak_whatever_their_title(resting, result, plot):
    for vel, weak in ((resting, True), (result, False)):
        ax = plot(vel)
        ax.set_title("Mine")
        assert any("too weak" in text for text in texts(ax)) == weak


@pytest.mark.parametrize("plot", WITH_ARROWS)
def test_unsupported_arrows_are_drawn_only_on_request_and_faintly(resting, plot):
    assert not plot(resting).findobj(lambda artist: isinstance(artist, Quiver | LineCollection))
    (quiver,) = plot(resting, show_all=True).findobj(Quiver)
    assert quiver.N > 10
    assert quiver.get_facecolor()[:, 3].max() < 0.3


@pytest.mark.parametrize("plot", WITH_ARROWS)
def test_ink_follows_confidence(result, plot):
    time = result.obs["true_time"]
    result.obs["velocity_confidence"] = time / time.max()
    del result.uns["kappavelo_checksums"]  # or the column would count as another tool's
    ax = plot(result)
    ax.legend(handles=[])
    (quiver,) = ax.findobj(Quiver)
    assert quiver.X.min() > 0.45 * time.max()
    assert np.corrcoef(quiver.X, quiver.get_facecolor()[:, 3])[0, 1] > 0.95
    assert {"confidence", "0.5", "1"} <= set(texts(ax))


def test_a_nearly_empty_picture_gives_its_reason(result):
    del result.uns["kappavelo_checksums"]
    result.obs["velocity_confidence"] = (result.obs["true_time"].rank() <= 50).astype(float)
    assert any("Only the arrows of 50 cells" in text for text in texts(kv.pl.arrows(result)))
    assert not any("Only" in text for text in texts(kv.pl.arrows(result, show_all=True)))


def test_velocities_without_a_verdict_are_drawn_in_full(resting):
    theirs = resting.copy()
    del theirs.uns["kappavelo"]
    ax = kv.pl.stream(theirs)
    assert ax.findobj(Quiver)[0].get_facecolor()[:, 3].min() == pytest.approx(1)
    assert "confidence" not in texts(ax)


def test_the_published_method_is_not_drawn_where_it_runs_backwards(pancreas, pancreas_result):
    vel = kv.kappa_velo(pancreas, preset="paper")
    backwards = (vel.obsm["velocity_umap"] * pancreas_result.obsm["velocity_umap"]).sum(axis=1) < 0
    assert backwards.mean() > 0.2
    assert np.mean(vel.obs["velocity_confidence"][backwards] >= 0.5) < 0.02
    assert any("Too few" in text for text in texts(kv.pl.stream(vel)))


@pytest.mark.parametrize("plot", WITH_ARROWS)
def test_cells_without_an_arrow_do_not_spoil_those_of_the_others(tree, plot):
    vel = kv.eco_velo(tree, preset="paper")
    assert not vel.obs["velocity_defined"].all()
    (quiver,) = plot(vel, show_all=True).findobj(Quiver)
    assert quiver.N > 10
    assert np.mean(quiver.U > 0) > 0.7


def test_cells_without_an_arrow_are_in_the_other_plots(tree):
    vel = kv.eco_velo(tree, preset="paper")
    assert sorted(kv.pl.confidence(vel).collections[0].get_array()) == sorted(vel.obs["velocity_confidence"])
    assert np.ptp(kv.pl.heatmap(vel).images[0].get_array(), axis=1).tolist() == pytest.approx([1] * 40)


def test_arrows_keep_their_relative_lengths(result):
    (quiver,) = kv.pl.arrows(result, show_all=True).findobj(Quiver)
    stretch = np.hypot(quiver.U, quiver.V) / np.linalg.norm(result.obsm["velocity_umap"], axis=1)
    np.testing.assert_allclose(stretch, stretch[0], rtol=1e-5)


def test_the_users_colours_are_used(result):
    result.uns["batch_colors"] = ["#123456"]
    colors = kv.pl.phase(result, result.var_names[0], color="batch").collections[0].get_facecolors()
    assert tuple(colors[0, :3]) == to_rgba("#123456")[:3]


def test_labels_do_not_collide(result):
    result.obs["clusters"] = [f"a long name {int(time * 0.8)}" for time in result.obs["true_time"]]
    ax = kv.pl.stream(result)
    texts(ax)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.findobj(Text) if "a long name" in text.get_text()]
    assert len(boxes) == 16
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_the_graph_is_drawn_in_three_dimensions(result):
    kv.tl.veloviz(result, n_components=3)
    ax = kv.pl.graph(result)
    assert ax.name == "3d"
    assert "stage 1" in texts(ax)


def test_streamlines_follow_a_rotation():
    points = np.random.default_rng(0).uniform(-1, 1, (20_000, 2))
    lines = Field.of(points, points[:, ::-1] * [-1, 1], np.ones(len(points)), 0).streamlines(1)
    assert len(lines) > 20
    for line in (line[:, 0] + 1j * line[:, 1] for line in lines):
        assert np.ptp(np.abs(line)) < 0.05
        assert (np.angle(line[1:] / line[:-1]) > 0).all()


def test_a_gene_that_was_left_out_is_explained(tree):
    with pytest.raises(kv.InputError, match="left out: excluded by the user"):
        kv.pl.phase(kv.kappa_velo(tree, exclude_genes=["gene3"]), "gene3")
