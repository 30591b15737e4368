"""The steps that evaluate the asset checks: one for each asset that has any."""

from collections.abc import Iterator

import dagster as dg

from robomind_assets.pipeline.claims import CLAIMS
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.mistakes import explaining_mistakes


def _checks_of(asset: str) -> dg.AssetChecksDefinition:
    claims = [claim for claim in CLAIMS if claim.asset == asset]
    specs = [
        dg.AssetCheckSpec(c.name, asset=asset, description=c.description, blocking=c.blocks)
        for c in claims
    ]

    @dg.multi_asset_check(name=f"{asset}_checks", specs=specs, can_subset=True)
    def evaluate(
        context: dg.AssetCheckExecutionContext, warehouse: dg.ResourceParam[PaimonIOManager]
    ) -> Iterator[dg.AssetCheckResult]:
        with explaining_mistakes(context.log):
            warehouse.group.require()
            writer = warehouse.writer_of(warehouse.group.robot.name)
            for claim in claims:
                if claim.key in context.selected_asset_check_keys:
                    yield dg.AssetCheckResult(**claim.evaluate(writer.group, writer.ledger))

    return evaluate


CHECKS = tuple(map(_checks_of, dict.fromkeys(claim.asset for claim in CLAIMS)))
