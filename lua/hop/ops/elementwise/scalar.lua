-- Functions of plain numbers that Lua lacks, for the records' references.
local scalar = {}

local abs, exp, log = math.abs, math.exp, math.log

---`size` with the sign of x, which may be a zero.
---@param size number
---@param x number
---@return number
function scalar.signed(size, x)
  return (x < 0 or 1 / x < 0) and -1.0 * size or 1.0 * size
end

---Always a float, and -0 for -0.
---@param x number
---@return number
function scalar.floor(x)
  return (x == 0 or abs(x) == math.huge) and x or math.floor(x) * 1.0
end

---@type fun(y: number, x: number): number
scalar.atan2 = rawget(math, "atan2") or math.atan

---The quotient undoes the rounding of the sum.
---@param x number
---@return number
function scalar.log1p(x)
  local sum = 1 + x
  return (sum == 1 or x == math.huge) and x or log(sum) * (x / (sum - 1))
end

---@param x number
---@return number
function scalar.expm1(x)
  if abs(x) > 1 then
    return exp(x) - 1
  end
  local tail = 1
  for n = 20, 2, -1 do
    tail = 1 + tail * x / n
  end
  return x * tail
end

---@param x number
---@return number
function scalar.sigmoid(x)
  return x < 0 and exp(x) / (1 + exp(x)) or 1 / (1 + exp(-x))
end

---log(1 + e^x), which keeps the digits that 1 + e^x would lose.
---@param x number
---@return number
function scalar.softplus(x)
  return (x > 0 and x or 0) + scalar.log1p(exp(-abs(x)))
end

---log(e^a + e^b), which is NaN if either is.
---@param a number
---@param b number
---@return number
function scalar.logaddexp(a, b)
  if a == b then -- their difference is NaN if they are infinite
    return a + log(2)
  end
  return (a > b and a or b) + scalar.log1p(exp(-abs(a - b)))
end

---@param x number
---@return number
function scalar.cosh(x)
  local root = exp(abs(x) / 2) -- exp(x) itself would overflow too soon
  return abs(x) > 700 and root / 2 * root or (exp(x) + exp(-x)) / 2
end

---@param x number
---@return number
function scalar.sinh(x)
  return abs(x) > 700 and scalar.signed(scalar.cosh(x), x)
    or (scalar.expm1(x) - scalar.expm1(-x)) / 2
end

---Near 0 the quotient of exponentials cancels, so there it is Lambert's fraction.
---@param x number
---@return number
function scalar.tanh(x)
  if abs(x) > 1 then
    return scalar.signed(1 - 2 * scalar.sigmoid(-2 * abs(x)), x)
  end
  local tail = 0
  for odd = 21, 3, -2 do
    tail = x * x / (odd + tail)
  end
  return x / (1 + tail)
end

---The square comes in two parts, since the exponential would magnify its rounding.
---@param x number
---@return number
function scalar.erf_slope(x)
  local size = abs(x) > 40 and 40 or abs(x)
  local low = size % 2 ^ -20
  local high = size - low
  return 2 / math.sqrt(math.pi) * exp(-low * (size + high)) * exp(-high * high)
end

---erfc, by Laplace's continued fraction.
---@param x number at least 1
---@return number
local function far_erfc(x)
  local tail = 0
  for n = 240, 1, -1 do
    tail = n / 2 / (x + tail)
  end
  return scalar.erf_slope(x) / 2 / (x + tail)
end

---Near 0 it is its Taylor series.
---@param x number
---@return number
function scalar.erf(x)
  if abs(x) >= 1 then
    return scalar.signed(1 - far_erfc(abs(x)), x)
  end
  local tail = 0
  for n = 24, 1, -1 do
    tail = -x * x / n * (1 / (2 * n + 1) + tail)
  end
  return 2 / math.sqrt(math.pi) * x * (1 + tail)
end

---@param x number
---@return number
function scalar.erfc(x)
  return x >= 1 and far_erfc(x) or 1 - scalar.erf(x)
end

return scalar
