---@meta _
-- Differentiating, checking, timing and compiling functions; users' own ops and kernels.

---@class hop.Tools
---A function that gives the gradient of `f` by its first argument, then `f`'s further results.
---@field grad fun(f: function): function
---As `grad`, with `f`'s first result before the gradient.
---@field value_and_grad fun(f: function): function
---Calls `f`, and gives its first result, a pullback, then its further results.
---@field vjp fun(f: function, ...: any): any, function, ...
---Compares gradients with central differences. A failure comes with a message and its kind.
---@field gradcheck fun(f: function, inputs: any[], o?: hop.GradcheckOptions): boolean, string?, ("mismatch"|"kink")?
---Times one call of `f`.
---@field bench fun(f: function, o?: hop.BenchOptions): hop.Timing
---A function with the results of `f`, whose work is fused and queued in one call.
---@field compile fun(f: function): function
---Prints the kernels that `f` has for these arguments.
---@field explain fun(f: function, ...: any)
---Registers an op, and returns it as a function of its inputs and a table of options.
---@field op fun(record: hop.Record): function
---A device kernel, from an expression or from source text.
---@field kernel fun(declaration: hop.KernelDeclaration): hop.Kernel

---@class hop.GradcheckOptions
---@field order? 1|2
---@field fast? boolean compares along three random directions, not every derivative
---@field eps? number the step
---@field rtol? number
---@field atol? number
---@field seed? integer chooses the directions

---@class hop.BenchOptions
---@field cache? "warm"|"cold"
---@field bytes? number the least that one call must read and write
---@field rounds? integer
---@field calls? integer in each round
---@field device? hop.Device whose clock is read

---@class hop.Timing
---@field device_us number
---@field wall_us number
---@field noise number the range of the middle half of the rounds, as a share of `device_us`
---@field launches integer
---@field gbps? number given `bytes`
---@field copy_share? number `gbps` as a share of a large copy's

---What a backward may use of the forward's call.
---@class hop.Saved
---@field inputs any[]
---@field output hop.Tensor the first result
---@field outputs hop.Tensor[]
---@field wanted? table<integer, true> the inputs whose gradients are needed; all if absent

---Gives a gradient, or false, for each input.
---@alias hop.Backward fun(dy: any, saved: hop.Saved, o: table): ...

---@class hop.Record
---@field name string
---@field inputs string[] the names of the positional arguments
---@field options? table<string, any> names and defaults; false where there is none
---@field forward? function takes the inputs, then the options
---@field backward? hop.Backward
---@field needs? string[] the inputs, and "output", whose values the backward reads
---@field constants? table<string, true> the inputs that are Lua values
---@field lists? table<string, true> the inputs that are lists of tensors
---@field dtypes? hop.Dtype[]
---@field kernels? { applicable?: function, forward?: function, backward?: hop.Backward }[]
---@field reference? function the forward, on float64 CPU tensors
---@field reference_backward? hop.Backward likewise
---@field samples? table[] calls to check: a shape for each input, and options
---@field errors? table[] calls that must raise, each with part of its `message`
---@field result_dtypes? fun(dtype: hop.Dtype, inputs: any[], o: table): ...
---@field rounds? { forward?: boolean, backward?: boolean } the directions that round, once
---@field ulps? { forward?: number|"estimated", backward?: number|"estimated" }
---@field wraps? boolean whether integers wrap around
---@field bytes? fun(saved: hop.Saved, o: table): number, number least traffic, forward and backward

---@class hop.KernelDeclaration
---@field name string
---@field args string[] names, or with `source` declarations such as "in x" and "float32 a"
---@field expression? string element-wise work and reductions, in Lua
---@field source? string the kernel's body, in HIP's C++
---@field header? string functions and types to go before it
---@field launch? fun(...): integer, integer? gives the blocks, and the threads in each
---@field elements? fun(...): integer, integer? in place of `launch`: a count, and the length of a row
---@field params? table<string, hop.Scalar|hop.Scalar[]> constants; a list is tuned
---@field reference? function what tuning compares results with
---@field rtol? number
---@field atol? number

---@class hop.KernelReport
---@field registers integer for a thread
---@field spill_bytes integer for a thread
---@field shared_bytes integer for a block
---@field binary string

---@class hop.Kernel
---Compiles what a call would run, for a target such as "sm_90" or "gfx942". Needs no GPU.
---@field compile fun(self: hop.Kernel, target: string, ...: any): hop.KernelReport
---@overload fun(...: any): ...
