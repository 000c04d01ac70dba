select s.store, s.week, s.pred, s.pred_status
from {{ r2pipe.predict(ref("elasticity"), ref("sales")) }} as s
