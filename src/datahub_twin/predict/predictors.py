"""The three predictors, side by side."""

from datahub_twin.estate.model import Estate
from datahub_twin.faults.base import Fault
from datahub_twin.predict.lineage import Lineage
from datahub_twin.predict.model import Code, Prediction
from datahub_twin.predict.stalls import over_all_tables
from datahub_twin.predict.twin import TwinPredictor


class Predictors:
    """Make one for an estate and ask it many times: what it works out about the SQL is kept."""

    def __init__(self, estate: Estate, code: Code) -> None:
        self._estate, self._code = estate, code
        self._lineage = Lineage(estate)
        self._twin = TwinPredictor(estate, code, self._lineage)

    def predict(self, fault: Fault) -> dict[str, Prediction]:
        """Each predictor's answer, by its name in `PREDICTORS`."""
        return {
            "table_lineage": over_all_tables(fault, self._lineage.by_tables, self._estate, self._code),
            "column_lineage": over_all_tables(fault, self._lineage.by_columns, self._estate, self._code),
            "twin": self._twin.predict(fault),
        }
