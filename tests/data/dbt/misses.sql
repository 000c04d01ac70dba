select store, week, residual from {{ r2pipe.residuals(ref("elasticity"), ref("sales"), "flag") }}
