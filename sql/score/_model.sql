-- In: the stored model. Out, as `models` and `levels`: what a row needs of its group and of its absorbed level.
models AS {{ dialect.materialized }} (
    SELECT
        {{ key.of_group(design.keys) }}
        {{ lists.unpack("center", y + 1) if not design.absorb }}
        {{ lists.unpack_factor("factor", y + 1) }}
        {{ lists.unpack("remainder", y + 1) }}
        {{ lists.unpack("scale", y) }}
        {{ lists.unpack("alias_tolerance", y + 1, "slack") }}
        {{ lists.unpack("isolated", guard.n_isolated, "lone") }}
        {{ lists.unpack("guard_low", n_numeric) }}
        {{ lists.unpack("guard_high", n_numeric) }}
        {{ lists.unpack("low", design.ranged | length) }}
        {{ lists.unpack("high", design.ranged | length) }}
        {{ lists.unpack("seen", n_levels) }}
        {% if guard.with_strays %}
        -- A group with stray values is guarded in the basis of its other rows.
        {{ lists.unpack("strays", 4 * n_numeric) }}
        {{ lists.unpack("usual_center", y, "coalesce(usual_center, center)") }}
        {{ lists.unpack_factor("usual_factor", y, "coalesce(usual_factor, factor)") }}
        {{ lists.unpack("usual_remainder", y, "coalesce(usual_remainder, remainder)") }}
        {{ lists.unpack("usual_scale", y, "coalesce(usual_scale, scale)") }}
        usual_base_leverage IS NOT NULL AS has_strays,
        coalesce(usual_base_leverage, base_leverage) AS usual_base_leverage,
        {% endif %}
        base_leverage, leverage_limit, mean_weight, half_width, smearing,
        {{ "sigma," if job.residuals }}
        fit_status = 'ok' AS fitted
    FROM {{ tables.model }}
    {% if not guard.run_id %}
    WHERE CASE
        WHEN signature = {{ guard.signature | text }} THEN true
        ELSE error(concat('r2pipe: run ', run_id, ' has other terms or levels than this query. Generate the query again.'))
    END
    {% endif %}
    {{ dialect.fence }}
)

{% if design.absorb %}
, levels AS {{ dialect.materialized }} (
    SELECT
        {{ key.of_group(job.keys_and_level, "level_") }}
        {{ lists.unpack("center", y + 1) }}
        {{ lists.unpack("level_remainder", y + 1, "remainder") }}
        base_leverage AS level_leverage
    FROM {{ tables.level_model }}
    {{ dialect.fence }}
)
{% endif %}
