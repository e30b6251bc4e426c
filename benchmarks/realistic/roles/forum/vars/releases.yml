---
v3: {kubernetes: "1.25", databases: ["13", "14", "15"]}
v4: {kubernetes: "1.28", databases: ["15", "16", "17"]}
