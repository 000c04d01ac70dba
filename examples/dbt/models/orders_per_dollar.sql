select estimate, conf_low, conf_high
from {{ r2pipe.table(ref("ads"), "coefficients") }}
where term = 'spend'
