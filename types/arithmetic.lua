---@meta _
-- Element-wise functions, reductions and joins.

---Shapes broadcast as in NumPy, and dtypes are promoted as in PyTorch.
---@alias hop.Operand hop.Tensor|hop.Scalar

---@class hop.Elementwise
---@field add fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field sub fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field mul fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field div fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field pow fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field maximum fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field minimum fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field eq fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field ne fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field lt fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field le fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field gt fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field ge fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field logical_and fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field logical_or fun(a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor
---@field neg fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field abs fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field exp fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field log fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field sqrt fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field tanh fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field sigmoid fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field sin fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field cos fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field isnan fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---@field logical_not fun(x: hop.Tensor, o?: hop.Out): hop.Tensor
---`a` where `condition` is true, and `b` elsewhere.
---@field where fun(condition: hop.Tensor, a: hop.Operand, b: hop.Operand, o?: hop.Out): hop.Tensor

---@class hop.ReductionOptions: hop.Out
---@field axes? hop.Axes by default all; `{}` reduces none
---@field keepdims? boolean keeps each reduced axis, with length 1

---@class hop.PositionOptions: hop.Out
---@field axis? integer without it, a position counts through the whole tensor
---@field keepdims? boolean

---@class hop.Reductions
---@field sum fun(x: hop.Tensor, o?: hop.ReductionOptions): hop.Tensor
---@field mean fun(x: hop.Tensor, o?: hop.ReductionOptions): hop.Tensor
---@field all fun(x: hop.Tensor, o?: hop.ReductionOptions): hop.Tensor
---@field any fun(x: hop.Tensor, o?: hop.ReductionOptions): hop.Tensor
---The position of the first NaN, or else of the first largest element.
---@field argmax fun(x: hop.Tensor, o?: hop.PositionOptions): hop.Tensor
---The position of the first NaN, or else of the first smallest element.
---@field argmin fun(x: hop.Tensor, o?: hop.PositionOptions): hop.Tensor

---@class hop.JoinOptions: hop.Out
---@field axis? integer by default 0

---@class hop.Joins
---Joins tensors along an axis that they have.
---@field concat fun(tensors: hop.Tensor[], o?: hop.JoinOptions): hop.Tensor
---Joins tensors of one shape along a new axis.
---@field stack fun(tensors: hop.Tensor[], o?: hop.JoinOptions): hop.Tensor
