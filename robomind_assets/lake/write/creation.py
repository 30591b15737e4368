"""Creating the four tables, or making sure that existing ones are the contract's."""

from robomind_assets.contract.tables import ACTION, ROLES, SCHEMAS, TABLE_OPTIONS, Role
from robomind_assets.errors import WarehouseError, name_some
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import paimon

_ESSENTIAL_OPTIONS = ("row-tracking.enabled", "data-evolution.enabled", "deletion-vectors.enabled")


def check_tables(group: TableGroup) -> None:
    for role in ROLES:
        if group.exists(role) and (differences := _differences(group, role)):
            raise WarehouseError(
                f"{group.name(role)} in {group.warehouse} is not the contract's table: it differs "
                f"in {name_some(differences)}. Choose another warehouse or database."
            )


def create_tables(group: TableGroup) -> None:
    check_tables(group)
    for role in ROLES:
        if not group.exists(role):
            group.catalog.create(group.name(role), SCHEMAS[role], TABLE_OPTIONS)
    # pypaimon's importer adds this column only when it backfills.
    if ACTION not in group.latest("frame").schema.names:
        group.catalog.add_column(group.name("frame"), SCHEMAS["frame"].field(ACTION))


def _differences(group: TableGroup, role: Role) -> list[str]:
    table = group.raw(role)
    expected = paimon.column_types(SCHEMAS[role])
    found = paimon.column_types(paimon.arrow_schema(table))
    if ACTION in expected:
        found.setdefault(ACTION, expected[ACTION])
    differences = [name for name in expected | found if expected.get(name) != found.get(name)]
    if not differences and list(found) != list(expected):
        differences.append("column order")
    options = table.table_schema.options
    differences += [name for name in _ESSENTIAL_OPTIONS if options.get(name) != TABLE_OPTIONS[name]]
    if table.partition_keys or table.primary_keys:
        differences.append("its keys")
    return differences
