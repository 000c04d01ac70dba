import r2pipe


def model(dbt, session):
    dbt.config(materialized="table")
    fitted = r2pipe.fit(dbt.ref("weekly_ads"), y="orders", x="spend", time="week")
    fitted.write(session, "ads")
    return fitted.summary
