import msgspec
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from msgspec import inspect

from inferdiff.records.task import HostKind, Subject, Task

TEXT = st.text("abc", max_size=3)


def values(kind):
    match kind:
        case inspect.Metadata():
            return values(kind.type)
        case inspect.UnionType():
            return st.one_of(*map(values, kind.types))
        case inspect.StructType():
            return st.builds(kind.cls, **{field.name: values(field.type) for field in kind.fields})
        case inspect.DictType():
            return st.dictionaries(TEXT, values(kind.value_type), max_size=2)
        case inspect.ListType():
            return st.lists(values(kind.item_type), max_size=2)
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
    simple = {inspect.IntType: st.integers(0, 9), inspect.BoolType: st.booleans(), inspect.NoneType: st.none()}
    return (simple | {inspect.FloatType: st.floats(0, 9)}).get(type(kind), TEXT)


SUBJECT = Subject("a", "cpu", "model", "environment", 1, {}, {})
TASK = Task(kind="outputs", protocol=1, subjects={"": SUBJECT}, host=HostKind("cpu", 2, 60))
PARTS = {
    Task: (TASK, lambda task: task),
    Subject: (SUBJECT, lambda subject: msgspec.structs.replace(TASK, subjects={"": subject})),
    HostKind: (TASK.host, lambda host: msgspec.structs.replace(TASK, host=host)),
}
FIELDS = [(part, field) for part in PARTS for field in inspect.type_info(part).fields]


@pytest.mark.parametrize(("part", "field"), FIELDS, ids=[f"{part.__name__}.{field.name}" for part, field in FIELDS])
@given(st.data())
def test_a_change_of_any_field_changes_the_key(part, field, data):
    original, in_task = PARTS[part]
    value = data.draw(values(field.type))
    assume(value != getattr(original, field.name))
    assert in_task(msgspec.structs.replace(original, **{field.name: value})).key != TASK.key
