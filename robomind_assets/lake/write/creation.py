"""Creating the four tables, or making sure that existing ones are the contract's."""

from robomind_assets.contract.tables import ACTION, ROLES, TABLE_OPTIONS, Role
from robomind_assets.errors import WarehouseError, name_some
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import paimon
from robomind_assets.lake.storage.hold import Hold

_ESSENTIAL_OPTIONS = ("row-tracking.enabled", "data-evolution.enabled", "deletion-vectors.enabled")


def check_tables(group: TableGroup) -> None:
    group.robots.check(group.robot)
    if _is_superseded(group):
        return
    for role in ROLES:
        if group.exists(role) and (differences := _differences(group, role)):
            raise WarehouseError(
                f"{group.raw[role].name} in {group.warehouse} is not the contract's table: it "
                f"differs in {name_some(differences)}. Undo that, or choose another warehouse."
            )


def create_tables(group: TableGroup, hold: Hold) -> None:
    check_tables(group)
    if _is_superseded(group):
        if hold.can_lapse:  # No put can fence these deletes off from the next writer's tables.
            raise WarehouseError(
                f"{group.warehouse} has empty tables for another map called {group.robot.name}. "
                f"Rename this one, or delete all of {group.location}/{group.robot.name}__*."
            )
        for role in reversed(ROLES):  # The map lies in the first, and so goes last.
            group.store.delete(group.raw[role].folder)
            group.raw[role] = paimon.PaimonTable(group.store, group.raw[role].name)
    if group.robots.stored(group.robot.name) is None:
        group.robots.keep(group.robot)
    for role in ROLES:
        if not group.exists(role):
            group.raw[role].create(group.schemas[role], TABLE_OPTIONS)
    # pypaimon's importer adds this column only when it backfills.
    if ACTION not in group.latest("frame").schema.names:
        group.raw["frame"].add_column(group.schemas["frame"].field(ACTION))


def _is_superseded(group: TableGroup) -> bool:
    """A map can be corrected for as long as it has given no episode."""
    stored = group.robots.stored(group.robot.name)
    return stored not in (None, group.robot) and not group.has_episodes()


def _differences(group: TableGroup, role: Role) -> list[str]:
    """Columns that a user has added are none, if our rows can leave them null."""
    table = group.raw[role].schema()
    assert table
    expected = paimon.column_types(group.schemas[role])
    found = paimon.column_types(paimon.arrow_schema(table))
    if ACTION in expected:
        found.setdefault(ACTION, expected[ACTION])
    required = {name: kind for name, kind in found.items() if kind.endswith("NOT NULL")}
    differences = [name for name in expected | required if expected.get(name) != found.get(name)]
    differences += [n for n in _ESSENTIAL_OPTIONS if table.options.get(n) != TABLE_OPTIONS[n]]
    if table.partition_keys or table.primary_keys:
        differences.append("its keys")
    return differences
