from darkforest.pipeline.inference.data.load import load_data
from darkforest.pipeline.inference.data.settings import DataSettings


def test_boera(shared):
    data = load_data(DataSettings(name="boera2019", path=shared / "observed/boera2019"))
    assert data.redshifts.tolist() == [4.24, 4.58, 4.95]
    assert data.p1d[[0, -1]].tolist() == [91.4324, 0.4897]
