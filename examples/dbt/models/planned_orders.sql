select week, spend, pred as orders, pred_status, pred_reason
from {{ r2pipe.predict(ref("ads"), ref("planned_ads")) }}
