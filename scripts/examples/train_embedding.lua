-- Trains a small classifier of token sequences: embed with gather, pool with amax, then score.
-- Each sentence is filler but for one keyword, at any place, and that keyword is its class.
--
--   hopsh scripts/examples/train_embedding.lua
local hop = require "hop"

local VOCABULARY, CLASSES, WIDTH = 50, 4, 16
local BATCH, LENGTH, STEPS, RATE = 64, 8, 100, 0.5

local function draw_batch()
  local labels = hop.randint(0, CLASSES, { BATCH, 1 })
  local is_keyword = hop.eq(hop.arange(LENGTH), hop.randint(0, LENGTH, { BATCH, 1 }))
  return hop.where(is_keyword, labels, hop.randint(CLASSES, VOCABULARY, { BATCH, LENGTH })), labels
end

-- The mean cross-entropy, and the share of right answers.
local function loss_of(model, tokens, labels)
  local pooled = model.embedding:gather(tokens):amax({ axes = 1 }) -- [BATCH, WIDTH]
  local scores = (pooled["..., None"] * model.weights):sum({ axes = 1 }) -- [BATCH, CLASSES]
  scores = scores - scores:amax({ axes = 1, keepdims = true }):stop_gradient() -- exp stays finite
  local chosen = scores:gather(labels, { batch_dims = 1 })[":, 0"]
  local loss = (scores:exp():sum({ axes = 1 }):log() - chosen):mean()
  return loss, hop.eq(scores:argmax({ axis = 1 }), labels[":, 0"]):mean()
end

hop.seed(1)
local model = {
  embedding = hop.randn({ VOCABULARY, WIDTH }) * 0.3,
  weights = hop.randn({ WIDTH, CLASSES }) * 0.3,
}
local loss_and_gradients = hop.value_and_grad(loss_of)

for step = 0, STEPS do
  local loss, gradients, accuracy = loss_and_gradients(model, draw_batch())
  for name, gradient in pairs(gradients) do
    model[name] = model[name] - gradient * RATE
  end
  if step % 20 == 0 then -- reading a value waits for the device
    print(("step %3d  loss %.4f  accuracy %.2f"):format(step, loss:item(), accuracy:item()))
  end
end
