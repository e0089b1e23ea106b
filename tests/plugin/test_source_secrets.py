import json

import pytest
from datahub.ingestion.run.pipeline_config import PipelineConfig

from datahub_twin.plugin.recipe_secrets import mask_recipe
from datahub_twin.scrubbing import scrub
from tests.support.secrets import no_known_secrets  # noqa: F401


def recipe_with(**warehouse):
    raw = {"source": {"type": "twin", "config": {"warehouse": warehouse}}}
    return PipelineConfig.from_dict(raw, raw)


@pytest.mark.parametrize(
    "warehouse",
    [
        {"url": "postgresql://reader:hunter2@db/shop"},
        {"url": "postgresql://reader@server:a@hunter2/b@db/shop"},
        {"url": "postgresql://db/shop?sslpassword=hunter2&sslmode=require"},
        {"url": "host=db password = 'a \\' hunter2' dbname=shop"},
        {"url": "${URL:-postgresql://reader:hunter2@db/shop}"},
        {"shadow": {"url": "postgresql://admin:hunter2@spare/postgres"}},
        {"url": "host=db password=two hunter2 dbname=shop"},
        {"url": "postgresql://db/shop?password=a&hunter2&sslmode=require"},
        {"PASSWORD": "hunter2"},
        {"password": "${UNSET:-hunter2}"},
    ],
)
def test_a_secret_that_datahub_would_upload_is_masked(warehouse):
    pipeline = recipe_with(**warehouse)
    assert mask_recipe(pipeline)
    assert "hunter2" not in json.dumps(pipeline.get_raw_dict())


@pytest.mark.parametrize(
    "warehouse",
    [
        {"url": "postgresql://reader@db:5432/shop", "password": "masked by DataHub itself"},
        {"url": "postgresql://${ROLE:-reader}@db/shop", "password": "${PASSWORD:-}"},
        {"url": "postgresql://reader:${PASSWORD}@db/shop"},
        {"url": "${WAREHOUSE_URL}"},
    ],
)
def test_a_recipe_without_one_raises_no_alarm(warehouse):
    assert not mask_recipe(recipe_with(**warehouse))


@pytest.mark.parametrize(
    "config",
    [
        {"nightly": {"webhook": "https://chat.test/services/hunter2"}},
        {"dbt": {"vars": {"key_passphrase": "hunter2"}}},
    ],
)
def test_every_key_that_twin_takes_for_a_secret_is_masked(config):
    raw = {"source": {"type": "twin", "config": config}}
    pipeline = PipelineConfig.from_dict(raw, raw)
    assert mask_recipe(pipeline)
    assert "hunter2" not in json.dumps(pipeline.get_raw_dict())


def test_the_secrets_of_the_connection_to_datahub_become_known():
    sink = {"server": "http://gms.test", "extra_headers": {"Authorization": "Basic system:marked-1"}}
    raw = {
        "source": {"type": "twin"},
        "sink": {"type": "datahub-rest", "config": sink},
        "datahub_api": {"server": "http://gms.test", "token": "marked-2"},
    }
    mask_recipe(PipelineConfig.from_dict(raw, raw))
    assert scrub("Refused marked-1 and marked-2.") == "Refused ******** and ********."
