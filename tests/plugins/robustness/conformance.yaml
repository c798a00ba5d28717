multiverse: {options: {choices: {model: [random, common], filter: [null, {year: {min: 2004}}]}}}
