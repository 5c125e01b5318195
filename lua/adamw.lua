-- Adam with decoupled weight decay (Loshchilov and Hutter, 2019), as torch.optim.AdamW.
--   weight_decay  each step shrinks the variable by lr times this share
--   lr, betas, eps, amsgrad, decoupled_weight_decay, clip_norm, clip_value, maximize  see adam.lua
local adam = require("adam")

local M = { defaults = {}, step = adam.step }
for name, default in pairs(adam.defaults) do
  M.defaults[name] = default
end
M.defaults.weight_decay, M.defaults.decoupled_weight_decay = 1e-2, true

return M
