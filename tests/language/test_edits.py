import pytest

from memory_plugin.language.edits import taken_out


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ("The rope is in locker 47", "The rope is in locker 47, top shelf", ""),
        ("a vegetarain dinner", "A vegetarian dinner!", ""),
        ("the password is hunter2, thanks", "the password is hunter3, thanks", "hunter2,"),
        ("I am pregnant and need a recipe", "I need a recipe", "am pregnant and"),
        ("我怀孕了，请推荐晚饭", "请推荐晚饭", "我怀孕了，"),
    ],
)
def test_what_an_edit_took_out(old, new, gone):
    assert taken_out(old, new) == gone
