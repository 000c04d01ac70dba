select store, estimate, std_error from {{ r2pipe.table(ref("elasticity"), "coefficients") }} where term = 'ln(price)'
