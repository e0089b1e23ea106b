import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "src/datahub_twin/__init__.py").read_text())[0]
# Twin works with 1.12 too, but a fresh install must not pick it: one of its dependencies downloads a program while it
# builds, which fails behind a proxy. Beside 1.12, install Twin without an extra.
DBT = "dbt-core>=1.8,<1.12"
DUCKDB = ["duckdb>=1.5,<2", "pytz"]

setup(
    name="datahub-twin",
    version=VERSION,
    description="Chaos engineering for data platforms, as a DataHub plugin",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={
        "datahub_twin": ["py.typed"],
        "datahub_twin.demo": [f"**/*.{kind}" for kind in ("sql", "yml", "csv", "md")],
        "datahub_twin.report": [f"**/*.{kind}" for kind in ("html", "css", "js", "j2")],
    },
    install_requires=[
        "acryl-datahub[dbt,postgres]>=1.7,<2",
        # Without the floor the resolver settles on 0.0.15, which pins nothing.
        "acryl-datahub-actions>=1.7,<2",
        "click>=8.2,<9",
        "cronsim>=2.6,<3",
        "fastavro>=1.9,<2",
        "graphql-core>=3.2,<4",
        "jinja2>=3.1,<4",
        "mcp>=1.30,<2",
        "mcp-server-datahub>=0.8,<0.9",
        "networkx>=3.2,<4",
        "packaging>=23",
        "platformdirs>=4,<5",
        "prometheus-client>=0.20,<1",
        "psutil>=5.9,<8",
        "psycopg[binary]>=3.2,<4",
        "py-rattler>=0.30,<1",
        "pydantic>=2.7,<3",
        "pyyaml>=6,<7",
        "requests>=2.31,<3",
        "rich>=13,<16",
        "sqlglot>=30,<31",
        "urllib3>=1.26,<3",
    ],
    extras_require={
        "dbt": [DBT, "dbt-postgres>=1.8,<2"],
        "duckdb": [DBT, "dbt-duckdb>=1.8,<2", *DUCKDB],
        "snowflake": [DBT, "dbt-snowflake>=1.8,<2", "snowflake-connector-python>=4,<5", *DUCKDB],
        "bigquery": [DBT, "dbt-bigquery>=1.8,<2", *DUCKDB],
        "databricks": [DBT, "dbt-databricks>=1.8,<2", *DUCKDB],
        "redshift": [DBT, "dbt-redshift>=1.8,<2", *DUCKDB],
        # For a manifest alone, which needs no dbt.
        "emulated": DUCKDB,
        "spark": [DBT, "dbt-spark>=1.8,<2", "pyspark[connect]>=4,<5"],
        "feast": ["acryl-datahub[feast]>=1.7,<2", "feast[postgres]>=0.47,<1"],
        "dev": [
            "build",
            "fakesnow[server]",
            "hypothesis",
            "import-linter",
            "jsonschema",
            "mypy",
            "playwright",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "setuptools",
            "testcontainers",
            "types-networkx",
            "types-psutil",
            "types-PyYAML",
            "types-requests",
        ],
    },
    entry_points={
        "console_scripts": ["twin = datahub_twin.cli:main"],
        "datahub.ingestion.source.plugins": ["twin = datahub_twin.plugin.source:TwinSource"],
        "datahub_actions.action.plugins": ["twin = datahub_twin.plugin.action:TwinAction"],
        "datahub_twin.runners": [
            "duckdb = datahub_twin.runners.duckdb.runner:DuckdbRunner",
            "emulated = datahub_twin.runners.emulated.runner:EmulatedRunner",
            "postgres = datahub_twin.runners.postgres.runner:PostgresRunner",
            "snowflake = datahub_twin.runners.snowflake.runner:SnowflakeRunner",
            "spark = datahub_twin.runners.spark.runner:SparkRunner",
        ],
    },
    classifiers=[
        "Programming Language :: Python :: 3",
        "Operating System :: POSIX",
        "Topic :: Database",
    ],
)
