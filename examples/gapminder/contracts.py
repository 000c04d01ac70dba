import pandera.polars as pa


class Gapminder(pa.DataFrameModel):
    country: str
    year: int = pa.Field(ge=1900, le=2100)
    lifeExp: float = pa.Field(gt=0, lt=120)
    gdpPercap: float = pa.Field(gt=0)

    class Config:
        unique = ("country", "year")
