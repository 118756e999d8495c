import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.delivery.models import MOST_OPEN_MODELS, Models
from tests.delivery.sample import SPAM, sample_model


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("models").resolve()
    (root / "users").mkdir()
    for name in ("outside", "users/ann", "users/ann@example.org"):
        (root / f"{name}.model").touch()
    (root / "users/alias.model").symlink_to("ann.model")
    (root / "users/escape.model").symlink_to("../outside.model")
    return root


@pytest.mark.parametrize(("user", "owner"), [("ann", "ann"), ("ann@example.org",) * 2, ("alias", "ann")])
def test_a_user_gets_their_own_model(root, user, owner):
    assert Models("shared", root / "users").path_for(user) == f"{root}/users/{owner}.model"


@pytest.mark.parametrize("user", ["", "bob", "escape", "../outside", "{}/outside", "ann\0", "é" * 200])
def test_any_other_name_gets_the_shared_model(root, user):
    assert Models("shared", root / "users").path_for(user.format(root)) == "shared"


@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "~", "outside", "users", "ann"])).map("".join))
def test_no_name_leads_out_of_the_folder(root, user):
    assert Models("shared", root / "users").path_for(user) in ("shared", f"{root}/users/ann.model")


def test_only_some_models_stay_open(tmp_path):
    models = Models(None, tmp_path)
    for number in range(MOST_OPEN_MODELS + 3):
        sample_model(tmp_path, f"{number}.model")
        with models.kept(str(number)) as model:
            assert model.classify(SPAM).verdict == "spam"
    files = {file.path for file in psutil.Process().open_files() if file.path.startswith(f"{tmp_path}/")}
    assert sum(path.endswith(".model") for path in files) == MOST_OPEN_MODELS
    models.close()
