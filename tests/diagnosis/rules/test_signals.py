import pytest
import torch

from course_utils.diagnosis.parts import Collation
from course_utils.diagnosis.rules import signals
from tests.diagnosis.rules.building import facts, observe, only, sample_of, says, zeros

EDGES = {("edge_index",): "edges"}


def recordings(*peaks):
    samples = [{"audio": torch.tensor([0.0, peak])} for peak in peaks]
    return observe(samples, roles={"audio": "audio"})


@pytest.mark.parametrize(
    ("peaks", "words"),
    [
        ([1, 200], None),
        ([201], "note value-range: Sample 0: the audio in field `audio` peaks above 200. Most"),
        ([-201], "note value-range: Sample 0"),
        ([201, 0], "note value-range: Sample 0"),
        ([201, 2], "note value-range: Sample 0"),
        ([201, 1.9], "warning value-range: Sample 0"),
        ([0.01, 201, 1], "Sample 1: the audio in field `audio` peaks above 200, and sample 0 near"),
    ],
)
def test_audio_on_the_scale_of_integers_is_a_warning_beside_audio_that_is_not(peaks, words):
    assert says(signals.audio_scale(recordings(*peaks)), words)


def test_only_the_first_loud_field_is_told():
    wave = torch.tensor([-1.0, 1])
    evidence = observe([{"wav": wave, "speech": 999 * wave, "audio": 999 * wave}])
    assert says(signals.audio_scale(evidence), "field `speech`")


def graph(nodes, highest, name="x"):
    """With one edge, from node 0 to `highest`, or with none."""
    edges = zeros(2, 0) if highest is None else torch.tensor([[0], [highest]])
    return {name: zeros(nodes, 2), "edge_index": edges}


def judge(graphs, joined=None):
    samples = [sample_of(value, index) for index, value in enumerate(graphs)]
    leftover = sample_of(joined, "0 or another") if joined else None
    collation = Collation(samples, leftover=leftover)
    return signals.graph_edges(facts(collations=[collation], roles=EDGES))


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (graph(3, 2), None),
        (graph(3, 3), "warning indexing: Sample 1: field `edge_index` names node 3, of 3."),
        (graph(3, 7, "pos"), "names node 7, of 3."),
        (graph(3, 7, "weights"), None),
        (graph(3, 7) | {"x": 1.5}, None),
        (graph(3, None), None),
        ({"x": zeros(3)}, None),
    ],
)
def test_an_edge_must_name_a_node_that_is_there(second, words):
    assert says(judge([graph(5, 4), second]), words)


def test_edges_go_with_the_nodes_beside_them_and_only_the_first_fault_is_told():
    sample = {"x": zeros(1), "a": graph(3, 2), "b": graph(4, 4), "c": graph(5, 5)}
    finding = only(signals.graph_edges(observe([sample])))
    assert finding.message == "Sample 0: field `b.edge_index` names node 4, of 4."


@pytest.mark.parametrize(
    ("own", "joined", "words"),
    [
        ([2, 3], graph(7, 6), None),
        ([2, 3], graph(7, 7), "Sample 0 or another: field `edge_index` names node 7, of 7."),
        ([2, 3], graph(7, 3), "7 nodes, and its field `edge_index` reaches only node 3."),
        ([2, 3], graph(6, 3), None),
        ([2, 3], graph(20, 6), None),
        ([2, 3], graph(7, 3, "weights"), None),
        ([2, 3], None, None),
        ([3], graph(7, 3), None),
        ([2, 3, None], graph(7, 3), None),
    ],
)
def test_joined_graphs_must_be_renumbered(own, joined, words):
    assert says(judge([graph(4, highest) for highest in own], joined), words)


def test_a_batch_of_one_graph_does_not_hide_a_later_fault():
    one = sample_of(graph(4, 3))
    collations = [Collation([one]), Collation([one, one], leftover=sample_of(graph(8, 3)))]
    evidence = facts(collations=collations, roles=EDGES)
    assert says(signals.graph_edges(evidence), "warning indexing: A batch joins 8 nodes")
